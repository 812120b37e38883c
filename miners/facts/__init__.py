"""Point-in-time facts: the tables of a partition as arrays, and the statistics of the whole region."""
