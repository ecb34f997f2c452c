"""The search for the smallest change of state that takes another edge."""
