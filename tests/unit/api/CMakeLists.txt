rankrun_test(api SOURCES api_test.cc LIBRARIES rankrun_api)
