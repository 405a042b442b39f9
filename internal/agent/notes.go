package agent

// What the loop tells the model about the conversation itself.
const (
	noCallNote = "Nobody is reading this conversation, so nobody will reply. Carry on by calling a tool, or " +
		"call finish if you are done: only what you pass to finish reaches people."
	askNote = " If you cannot go on without a person's answer, call ask."

	cutOffNote = "Your last turn reached the output limit and was cut off, so nothing in it was run. Do less in " +
		"one turn: think more briefly, and build a large file from a short write and several edits."

	repeatNote = "Your last few turns repeated earlier calls and got the same results, and the step will be " +
		"stopped if that goes on. Work out why the approach is not working and try another, or finish with " +
		"the outcome failed and say what blocked you. If you are waiting for something, put a sleep in the command."

	lowBudgetNote = "The budget for this work will last only a few more turns. Leave any changes in a coherent " +
		"state and call finish now, saying plainly what is done, what is not, and what you have not verified."

	resumedNote = "This step was interrupted and has resumed in a new sandbox. Your changes to the repositories " +
		"were kept as of this point, unless the brief says that they are dropped. Running processes, files " +
		"that git ignores and files outside the repositories were not."

	cutOffResult      = "Not run: the turn was cut off."
	interruptedResult = "Interrupted: this call may have done all, part or none of its work. Check before you repeat it."
	skippedResult     = "Not run: the step was interrupted before this call."
	busyTurnResult    = "Not run: this turn has already made too many calls or returned too much. Call it again if you still need it."
	earlyFinishResult = "Not finished: another call in this turn failed or was not run. Read its result, then decide."
	askedFinishResult = "Not finished: this turn also asked a question. Read the answer, then decide."
	imageResult       = "The model's API did not accept a request with this image, so it was removed. The file may be " +
		"damaged, or you may be unable to see images. Carry on without it."
)
