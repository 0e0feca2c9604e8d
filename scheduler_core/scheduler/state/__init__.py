"""What the scheduler knows. The folders beside this one hold the rules that change it."""
