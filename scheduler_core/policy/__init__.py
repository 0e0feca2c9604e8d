"""Pure rules: job and machine policy, deferral, opening hours, shares and permissions."""
