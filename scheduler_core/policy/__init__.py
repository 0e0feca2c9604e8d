"""Pure rules: job policy, deferral, routing, shares and permissions."""
