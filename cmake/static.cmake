# The static library is one object whose inner names are local, so that they cannot clash with a program's own.
set(whole ${CMAKE_CURRENT_BINARY_DIR}/weft.o)
add_custom_command(
  OUTPUT ${whole}
  COMMAND ${CMAKE_LINKER} -r -o ${whole} $<TARGET_OBJECTS:weft_objects>
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
  DEPENDS weft_objects $<TARGET_OBJECTS:weft_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(weft_static STATIC ${whole})
set_target_properties(weft_static PROPERTIES OUTPUT_NAME weft EXPORT_NAME static LINKER_LANGUAGE C)
target_link_libraries(weft_static INTERFACE pthread ${system_libraries})
target_include_directories(weft_static INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
