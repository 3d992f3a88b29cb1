"""Where might this view be? Proposers guess; none of them accepts a place."""
