"""A run beside the results of Kampanakis and Childs-Klein (MADweb 2024)."""
