"""Side studies. They use the kit, and nothing in it imports them. See docs/labs.md."""
