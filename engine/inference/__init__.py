"""Rule firing: a Boolean gate network, run in experta or with truth tables that experta computed."""
