"""Programs compiled to machine code for the host, through LLVM."""
