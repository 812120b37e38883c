"""Campaign planning: selects the customers to visit and assigns them to crews and routes."""
