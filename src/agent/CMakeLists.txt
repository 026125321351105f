# The agent is a flat, freestanding image that the recorder copies into the program.
file(GLOB sources CONFIGURE_DEPENDS *.c calls/*.c tasks/*.c waits/*.c
     ${CMAKE_SYSTEM_PROCESSOR}/*.[cS]
     ../segment/${CMAKE_SYSTEM_PROCESSOR}/*.S ../arch/${CMAKE_SYSTEM_PROCESSOR}/guest_*.[cS]
     ../d/vm/*.c ../flow/writer.c)
add_executable(agent ${sources})
target_compile_options(agent PRIVATE
  -O2 -fPIE -ffreestanding -fvisibility=hidden -mgeneral-regs-only -fno-stack-protector
  -fno-stack-clash-protection -fcf-protection=none -fno-asynchronous-unwind-tables
  -fno-strict-aliasing -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(agent PRIVATE -nostdlib -static-pie -T ${CMAKE_CURRENT_SOURCE_DIR}/agent.ld
                    -Wl,--build-id=none,-z,notext,-z,norelro,-z,noexecstack)
target_compile_definitions(agent PRIVATE $<$<BOOL:${CALLTIME_SANITIZE}>:AGENT_CHECKED>)
set_target_properties(agent PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/agent.ld)

set(image ${CMAKE_CURRENT_BINARY_DIR}/agent.bin)
add_custom_command(OUTPUT ${image} DEPENDS agent
                   COMMAND ${CMAKE_OBJCOPY} -O binary $<TARGET_FILE:agent> ${image})
add_library(agent_image STATIC ${image})
embed_file(agent_image agent_image ${image})
