"""Trains a model from folders of media."""
