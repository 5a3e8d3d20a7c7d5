"""The lab: one loop sent in several ways, to compare what each costs."""
