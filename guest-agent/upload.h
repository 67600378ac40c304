/* Files on their way into the guest. They belong to the user, wherever they go. */
#pragma once

#include "common/frame.h"

/*
 * Stores FILE and FILE_DATA frames until a FRAME_START. Relative paths start from our own folder.
 */
bool upload_receive(struct frame_reader *reader, struct error *err);
