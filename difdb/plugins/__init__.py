"""Users' own methods and generators, in Python and R, and the processes that run them."""
