/*
 * Stands in for mayfly-gateway. Each frame from the guest is a command, and is answered with the
 * process id and the number of rules in "allow". These do more:
 *
 *   refuse TO     first reports a refusal
 *   unlink PATH   first removes that file
 *   babble        then sends the daemon a frame that it did not ask for
 *   flood         then reports refusals for ever
 *   hang          then does nothing for ever
 */
#pragma once

_Noreturn void play_gateway(void);
