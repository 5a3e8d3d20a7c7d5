"""Making a plan, finding its steps, and carrying it out."""
