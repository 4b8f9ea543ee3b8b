"""Streamlit puts the folder of its script on the import path, so the script has one to itself."""

__all__: list[str] = []
