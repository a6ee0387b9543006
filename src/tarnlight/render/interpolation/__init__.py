"""Frames between two traced ones, made from their pictures and labels."""
