"""Symmetric pairwise boosting and its regularisers."""
