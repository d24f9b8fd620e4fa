# Written by `make repin`, from the declarations.
