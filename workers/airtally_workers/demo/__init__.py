"""Made-up radio and television stations, monitored through the real pipeline."""
