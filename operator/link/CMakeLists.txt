rankrun_library(link SOURCES client.cc http.cc reception.cc server.cc PUBLIC rankrun_api)
