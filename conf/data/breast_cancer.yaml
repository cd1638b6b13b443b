path: sklearn:breast_cancer
