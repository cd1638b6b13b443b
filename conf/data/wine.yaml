path: sklearn:wine
