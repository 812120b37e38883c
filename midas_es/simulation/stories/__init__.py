"""Stories: the scenarios, with or without a loss, that are applied to simulated supplies."""
