configure_file(standardize.py ${PROJECT_BINARY_DIR}/examples/python/standardize.py COPYONLY)
