"""Showing and keeping the answers: pictures, sentences, the report, and saved fits."""
