path: sklearn:digits
