"""What is known about built-ins and libraries, which are summarised instead of traced."""
