API_VERSION: int
TABLE: object
