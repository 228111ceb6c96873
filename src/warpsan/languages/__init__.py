"""One folder for each language that becomes PTX, or is checked as it stands."""
