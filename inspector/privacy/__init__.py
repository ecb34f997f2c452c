"""What is secret, and the door through which stored records leave for a screen or a file."""
