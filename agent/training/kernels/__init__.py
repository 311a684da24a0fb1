"""The fast path: a decoder's forward and backward passes, written out."""
