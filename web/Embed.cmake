# Embeds the report's page, style sheets and modules in the views library, and lists the last two
# in web_assets.inc as ASSET(symbol, "name").
file(GLOB web_assets CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/style/*.css
     ${CMAKE_CURRENT_LIST_DIR}/script/*.js)
foreach(web_asset ${web_assets})
  get_filename_component(web_name ${web_asset} NAME)
  string(MAKE_C_IDENTIFIER web_${web_name} web_symbol)
  embed_file(views ${web_symbol} ${web_asset})
  string(APPEND web_asset_list "ASSET(${web_symbol}, \"${web_name}\")\n")
endforeach()
file(CONFIGURE OUTPUT web_assets.inc CONTENT "${web_asset_list}")
embed_file(views web_page ${CMAKE_CURRENT_LIST_DIR}/page.html)

find_package(ZLIB REQUIRED)
target_link_libraries(views PRIVATE ZLIB::ZLIB)
