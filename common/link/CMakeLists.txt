rankrun_library(link SOURCES link.cc PUBLIC rankrun_api rankrun_tls)
