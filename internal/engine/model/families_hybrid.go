package model

// hybridFamilies have layers with a recurrent state in place of attention.
var hybridFamilies = []family{}
