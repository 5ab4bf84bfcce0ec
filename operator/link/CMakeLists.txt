rankrun_library(link SOURCES client.cc http.cc server.cc PUBLIC rankrun_api)
