"""Result folders, their statistics, figures and reports."""
