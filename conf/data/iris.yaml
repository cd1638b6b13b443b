path: sklearn:iris
