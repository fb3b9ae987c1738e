"""Where derivatives are kept. A store knows linear operations, and no calculus."""
