"""A made-up station, monitored through the real pipeline."""
