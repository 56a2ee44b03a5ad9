"""One module for each command, with a Typer named `app`. Each imports heavy modules only once it runs."""
