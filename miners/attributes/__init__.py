"""MAIA: selects the attributes that define similarity between consumer sets or customers."""
