"""What `import oxywatch` offers, and the steps that the commands share with it."""
