"""Owns every pass over the partitions: cleaning, region statistics, `among same`, and scoring."""
