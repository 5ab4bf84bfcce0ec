rankrun_test(link SOURCES link_test.cc LIBRARIES rankrun_link)
