"""Every watched kind, and the rights that follow from them."""
