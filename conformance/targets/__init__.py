"""Servers of the reference agent. The suite starts them, and never imports them."""
