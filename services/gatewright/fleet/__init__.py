"""Gives many Installations one template, in waves; enrols clusters; keeps their credentials valid."""
