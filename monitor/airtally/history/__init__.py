"""What aired, when each channel was monitored, and why it was not."""
