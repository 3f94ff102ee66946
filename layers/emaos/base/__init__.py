"""What every floor needs: errors, JSON, the environment, and the deployment's AWS clients."""
