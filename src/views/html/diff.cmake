embed_file(views diff_page ${CMAKE_CURRENT_LIST_DIR}/diff_page.html)
