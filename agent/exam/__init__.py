"""Exam questions, scoring, and the decision to promote."""
