"""From a tree and a partial layout to a whole one. Every guess of the reader is made here."""
